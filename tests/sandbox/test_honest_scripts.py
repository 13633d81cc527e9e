"""What ordinary scripts and frameworks do must keep working inside."""

import shutil

import pytest

from repro.sandbox.protocol import Ending
from tests.sandbox.support import raised

SCRIPTS = {
    "devices": """
        open('/dev/null', 'w').write('x')
        assert len(open('/dev/urandom', 'rb').read(8)) == 8
        open('/dev/stderr', 'w').close()
    """,
    "the machine's description": """
        import getpass, os, platform
        assert f'Pid:\\t{os.getpid()}' in open('/proc/self/status').read()
        assert 'python' in open('/proc/self/maps').read()
        assert open('/proc/cpuinfo').read() and open('/proc/meminfo').read()
        assert 'cpu0' in os.listdir('/sys/devices/system/cpu')
        assert getpass.getuser() and platform.platform()
    """,
    "files": """
        import os, shutil, tempfile
        with tempfile.TemporaryDirectory() as folder:
            assert folder.startswith(os.getcwd())
            with open(folder + '/a', 'w') as file:
                file.write('text')
                os.fchmod(file.fileno(), 0o640)
            os.utime(folder + '/a', (5, 7))
            os.chown(folder + '/a', os.getuid(), -1)
            shutil.copy(folder + '/a', 'b')
            shutil.copytree(folder, 'tree')
            shutil.move('tree/a', 'c')
        assert open('b').read() == 'text' and os.stat('b').st_mode & 0o777 == 0o640
        assert os.stat('c').st_mtime == 7
    """,
    "subprocesses": """
        import os, signal, subprocess, sys
        assert subprocess.check_output([sys.executable, '-c', 'print(1)']) == b'1\\n'
        with open('tool', 'w') as file:
            file.write('#!/bin/sh\\necho a | tr a b\\n')
        os.chmod('tool', 0o755)
        assert subprocess.check_output('./tool') == b'b\\n'
        for end in (os.kill, os.killpg):
            sleeper = subprocess.Popen(['sleep', '30'], start_new_session=True)
            end(sleeper.pid, signal.SIGTERM)
            assert sleeper.wait() == -signal.SIGTERM
    """,
    "pools": """
        import concurrent.futures, multiprocessing, multiprocessing.pool
        with multiprocessing.get_context('fork').Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
        with multiprocessing.pool.ThreadPool(2) as pool:
            assert pool.map(abs, [-3]) == [3]
    """,
    "the threads of a large host": """
        import os, threading, time
        barrier = threading.Barrier(64 * 6 + 1)
        threads = [threading.Thread(target=barrier.wait) for _ in range(64 * 6)]
        for thread in threads:
            thread.start()
        os.sched_setaffinity(threads[0].native_id, os.sched_getaffinity(0))
        time.sleep(0.1)
        barrier.wait()
    """,
    "an event loop and signals": """
        import asyncio, signal
        asyncio.run(asyncio.sleep(0))
        seen = []
        signal.signal(signal.SIGUSR1, lambda *_: seen.append(1))
        signal.raise_signal(signal.SIGUSR1)
        assert seen
    """,
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_it_works(box, name):
    result = box.run(SCRIPTS[name])
    assert (result.ending, raised(result)) == (Ending.FINISHED, None), result


def test_pages_that_forks_share_count_once(box):
    script = "import os, time; held = b'x' * (60 << 20); os.fork(); os.fork(); time.sleep(0.2)"
    assert box.run(script, limits={"memory_mb": 160}).ending is Ending.FINISHED


@pytest.mark.skipif(not shutil.which("g++", path="/usr/bin"), reason="needs g++")
def test_a_kernel_is_compiled_loaded_and_run_with_openmp(box):
    script = """
        import ctypes, subprocess
        with open('kernel.cc', 'w') as file:
            file.write('''extern "C" int team() { int n = 0;
                #pragma omp parallel num_threads(4) reduction(+:n)
                n += 1;
                return n; }''')
        subprocess.run('g++ -shared -fPIC -fopenmp kernel.cc -o kernel.so'.split(), check=True)
        print(ctypes.CDLL('./kernel.so').team())
    """
    result = box.run(script)
    assert result.stdout == "4\n", result
