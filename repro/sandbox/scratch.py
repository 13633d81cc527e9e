"""Fills and removes the folders in which scripts write."""

import os
import stat


def stage(source: str, folder: str) -> None:
    """Copies the content of `source`. Links stay links, so the sandbox decides what they may reach."""
    import shutil  # the warden imports this module, and does not need it

    with os.scandir(source) as entries:
        for entry in entries:
            target = os.path.join(folder, entry.name)
            if entry.is_symlink():
                os.symlink(os.readlink(entry.path), target)
            elif entry.is_dir():
                os.mkdir(target)
                stage(entry.path, target)
            elif entry.is_file():
                shutil.copyfile(entry.path, target)
                os.chmod(target, 0o700 if entry.stat().st_mode & stat.S_IXUSR else 0o600)


def wipe(folder: str) -> None:
    """Removes a folder that no process writes to any more, however deep or locked its content is."""
    try:
        os.chmod(folder, 0o700)
        pending = [folder]
        moved = 0
        while pending:
            current = pending.pop()
            with os.scandir(current) as listing:
                entries = list(listing)
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    # Moving each folder to the top keeps every path short.
                    moved += 1
                    pending.append(os.path.join(folder, f"{moved}-{os.urandom(8).hex()}"))
                    os.chmod(entry.path, 0o700)
                    os.rename(entry.path, pending[-1])
                else:
                    os.unlink(entry.path)
            if current != folder:
                os.rmdir(current)
        os.rmdir(folder)
    except FileNotFoundError:  # the warden and the worker may both be at it; the worker goes again at close
        return
