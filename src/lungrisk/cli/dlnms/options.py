"""Options that several DLNMS commands share."""

from argparse import ArgumentParser
from pathlib import Path


def model_path(text: str) -> Path:
    from lungrisk.dlnms import PHANTOM_MODEL

    return PHANTOM_MODEL if text == "phantom" and not Path(text).exists() else Path(text)


def add_model(parser: ArgumentParser, required: bool = True) -> None:
    about = "a model file, or the word phantom for the demonstration model that is shipped"
    parser.add_argument("--model", type=model_path, required=required, help=about)
    add_device(parser)


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto", help="default: a GPU if one works")
