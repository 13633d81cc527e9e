"""A fake `nvidia-smi`, so that a host with no GPU shows a card."""

CARD_NAME = "NVIDIA A100-SXM4-40GB"


def write_nvidia_smi(folder):
    program = folder / "nvidia-smi"
    program.write_text(f"#!/bin/sh\necho '{CARD_NAME}, 8.0, 550.54.15'\n")
    program.chmod(0o755)
    return program
