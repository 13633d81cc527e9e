"""Shell lines: which they are, the Python that they carry and the variables that they set."""

import re
from collections.abc import Sequence

MAX_EMBEDDED_LINES = 2000

_NUMERICS_PREFIXES = (
    "MXNET_|OMP_|KMP_|MKL_|DNNL_|ONEDNN_|MKLDNN_|OPENBLAS_|NVIDIA_TF32|CUBLAS_|CUDNN_|CUDA_LAUNCH_|TORCH_|TORCHINDUCTOR_|"
    "TORCHDYNAMO_|PYTORCH_|ATEN_|JAX_|XLA_|TVM_|ORT_|NPY_"
)
VARIABLE_NAME = rf"(?:{_NUMERICS_PREFIXES})[A-Z0-9_]{{0,60}}"
_ASSIGNMENT = re.compile(rf"\b({VARIABLE_NAME})=(?:\"([^\"\n]{{0,300}})\"|'([^'\n]{{0,300}})'|([\w:.,=+/-]{{1,300}}))")
_LISTED = re.compile(
    rf"(?m)^ {{0,12}}(?:(?:ENV +|- +)?({VARIABLE_NAME})(?:=|: +)(\S+(?: +[A-Z_\d]+=\S+)*)|"
    rf"ENV +({VARIABLE_NAME}) +(\S+))(?: \\)?$"
)
# These name places or destinations on the reporter's machine, and change no arithmetic.
_NOT_NUMERICS = re.compile(r"_(?:HOME|PATH|DIR|ROOT|REPO|URL|FILE|VERSION|LIST|LOGS?)$|_PLATFORM")
_PROMPT = re.compile(
    r"\s*(?:\([\w./-]{1,40}\) ?)?(?:\[?[\w.-]{1,40}@[\w.-]{1,60}[: ][^$#%\n]{0,120}[$#%]|[~/][\w./~-]{0,80} ?\$|\$|"
    r"[\u276f\u279c]|(?:PS )?[A-Z]:\\[^>\n]{0,120}>) ?(?=[\w./]|$)"
)
_COMMAND = re.compile(
    r"\s*(?:[%>] )?(?:env )?(?:[A-Z_][A-Z0-9_]*=(?:\"[^\"]*\"|'[^']*'|\S*) +){0,20}"
    r"(?:(?:export|set|setenv) [A-Z_]{3}|\$env:|unset [A-Z]|i?python[\d.]* +(?:-|<|\S+\.py\b)|i?python3?$|"
    r"(?:pytest|nosetests) +\S*[-./]|(?:pip3?|uv pip|conda|apt|apt-get|brew) (?:install|list|freeze|show|create|"
    r"activate)\b|"
    r"git (?:clone|checkout|log)\b|(?:curl|wget) +(?:-|http)|docker run|cmake +[-.]|make +(?:-|USE_)|nvidia-smi$|"
    r"nvcc -|cat +[\w./<>])"
)
_INLINE = re.compile(r"\bpython[\d.]* +(?:-\w +)*-c +([\"'])")
_HEREDOC = re.compile(r"<<-? ?[\"']?(\w+)[\"']?")
_UNRELATED = re.compile(
    r"^(?:sudo )?(?:pip3?|uv|conda|apt\S*|git|nvidia-smi|nvcc|lscpu|uname|ls|cmake|make|env$)\b|version"
)


def command_in(line: str) -> str | None:
    """The command on a shell line, without its prompt."""
    if prompt := _PROMPT.match(line):
        return line[prompt.end() :]
    return line.strip().removeprefix("% ").removeprefix("> ") if _COMMAND.match(line) else None


def runs_the_script(command: str) -> bool:
    """Whether what follows the command could be the script's output."""
    command = command.rpartition("; ")[2] if command.startswith("export ") else command
    return not _UNRELATED.search(command) and not re.search(r"diagnose|collect_env|-m pip|environment_info", command)


def take_command(lines: Sequence[str], start: int, command: str) -> tuple[str, str | None, int]:
    """Return the whole command, the script inside it (`python -c` or a heredoc), and the index after it."""
    index = start + 1
    limit = min(len(lines), start + MAX_EMBEDDED_LINES)
    while command.endswith("\\") and index < limit and not _INLINE.search(command):
        command = f"{command[:-1].rstrip()} {lines[index].strip()}"
        index += 1
    if heredoc := _HEREDOC.search(command):
        end = next((i for i in range(index, limit) if lines[i].removeprefix(">").strip() == heredoc[1]), limit)
        body = lines[index:end]
        if all(line.startswith(">") for line in body):
            body = [line[2:] for line in body]
        is_python = "python" in command or ".py" in command
        return command, "\n".join(body) if is_python else None, min(end + 1, limit)
    if inline := _INLINE.search(command):
        rest = "\n".join([command[inline.end() :], *lines[index:limit]])
        quoted = re.match(r'(?:[^"\\]|\\.)*+' if inline[1] == '"' else r"[^']*", rest, re.S)
        code = quoted[0] if quoted else ""
        end = index + code.count("\n")
        if inline[1] == '"':
            code = re.sub(r'\\(["$`\\])', r"\1", code.replace("\\\n", ""))
        if (
            re.search(r"__version__|__file__|collect_env|environment_info|show_config|show_runtime", code)
            and len(code) < 160
        ):
            return command, None, end
        return command[: inline.start()] + "python -c", code, end
    return command, None, index


def is_numerics_variable(name: str) -> bool:
    return bool(re.fullmatch(VARIABLE_NAME, name)) and not _NOT_NUMERICS.search(name)


def listed_variables(text: str) -> dict[str, str]:
    """One to a line, as `env` prints them, or as a Dockerfile or a YAML file sets them."""
    rows = (f"{found[1] or found[3]}={found[2] or found[4]}" for found in _LISTED.finditer(text))
    return variables_in("\n".join(rows))


def variables_in(text: str) -> dict[str, str]:
    return {
        found[1]: found[2] or found[3] or (found[4] or "").rstrip(".,:")
        for found in _ASSIGNMENT.finditer(text)
        if is_numerics_variable(found[1])
    }
