"""The command that prepares a model without an index."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import mimsi_index
from mimsi_index.cli.output import Output
from mimsi_index.cli.program import main, with_output


@main.command()
@click.argument("encoder", default="siglip2")
@click.option("--model-dir", type=click.Path(path_type=Path), help="Read the model from here, not from the hub.")
@click.option("--precision", type=click.Choice(["int8", "fp16", "fp32"]), help="fp16 is for a GPU.  [default: int8]")
@click.option("--revision", metavar="NAME", help="The commit, branch or tag of a hub model.  [default: main]")
@with_output
def download(encoder: str, out: Output, **options: Any) -> None:
    """Fetch and build a model ahead of time, for a container image or a machine without a network.

    ENCODER is named as for `mimsi add`, and is siglip2 by default.
    """
    chosen = {name: value for name, value in options.items() if value}
    folder = mimsi_index.download(encoder, encoder_options=chosen)
    out.result({"folder": folder}, f"{encoder} is ready in {folder}.")
