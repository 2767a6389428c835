"""One module for each command, with `add_arguments` and `main`."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path


def add_settings_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings, as TOML")
    parser.add_argument("--models", type=Path, metavar="DIR", help="a site's own trained models")
    parser.add_argument("--backend", choices=["auto", "cpu", "tensorrt"], help="default: auto")


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"should be a whole number from 1, not {text!r}")
    return int(text)
