"""`repro runner`: serve confined runs on a Unix socket."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer


def runner(
    socket: Annotated[Path, typer.Option(envvar="REPRO_RUNNER_SOCKET", help="The Unix socket to listen on.")],
    scratch: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Where scripts write. Default: $TMPDIR.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Only ask whether a runner answers on the socket.")] = False,
) -> None:
    """Run scripts in the sandbox for workers, one job at a time."""
    from repro.sandbox.protocol import SandboxUnavailableError
    from repro.sandbox.remote import check_runner

    try:
        if check:
            typer.echo("busy" if check_runner(socket) else "idle")
        else:
            _serve(socket, scratch)
    except SandboxUnavailableError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None
    except OSError as error:
        typer.echo(f"Cannot listen on {socket}: {error.strerror or error}.", err=True)
        raise typer.Exit(1) from None


def _serve(socket: Path, scratch: Path | None) -> None:
    from repro.sandbox.service import RunnerService

    with suppress(KeyboardInterrupt), RunnerService(socket, scratch=scratch) as service:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        typer.echo(f"The sandbox passed its self-test. Listening on {socket}.", err=True)
        service.serve_forever()
