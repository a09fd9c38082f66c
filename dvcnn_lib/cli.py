"""The `dvcnn` command: argument parsing only. Each subcommand calls one public function."""

import argparse
import logging
import sys
from collections.abc import Sequence
from typing import Any

import dvcnn_lib
from dvcnn_lib.errors import IncompleteError, InputError


def _merge(text: str) -> tuple[str, list[str]]:
    name, _, parts = text.partition("=")
    if not (name and parts):
        raise argparse.ArgumentTypeError("write it like stromal=fibroblast+others")
    return name, parts.split("+")


def _add_inputs(command: argparse.ArgumentParser, points_required: bool) -> None:
    add = command.add_argument
    add("images", nargs="+", metavar="IMAGE", help="an image, a slide, or a folder of them")
    add(
        "--points",
        action="append",
        required=points_required,
        metavar="FILE",
        help="nucleus positions: a file or a folder; may be repeated",
    )
    add("--mpp", type=float, metavar="X", help="µm per pixel: about 0.5 at 20x, 0.25 at 40x")
    add("--units", choices=["px", "um"], help="of a point table that does not name its unit")


def parser() -> argparse.ArgumentParser:
    """The parser. An option that is not given is left to the function's default."""
    top = argparse.ArgumentParser(
        prog="dvcnn",
        description="Classify cell nuclei in H&E images, and reproduce the DV-CNN paper.",
    )
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=purpose, description=purpose, argument_default=argparse.SUPPRESS
        )

    add = command("data", "verify the data set and print its class counts").add_argument
    add("path", nargs="?", metavar="PATH", help="a folder or zip (default: DVCNN_DATA)")
    add("--download", action="store_true", help="fetch it first, into the folder PATH if given")
    add("--mirror", action="store_true", help="with --download: from the public copy")

    add = command("reproduce", "train, run the notebooks and build the book").add_argument
    add("--profile", choices=["quick", "paper"], help="a short training (default), or every run")
    add("--data", metavar="PATH", help="the data set (default: DVCNN_DATA)")
    add("--out", metavar="DIR", help="default: runs/<profile>")
    add("--scheduler", metavar="ADDRESS", help="send the runs to a Dask cluster")

    predict = command("predict", "classify the given nuclei, or find them first")
    _add_inputs(predict, points_required=False)
    add = predict.add_argument
    add("--model", metavar="NAME|DIR", help="context (default), dual, or a trained model's folder")
    add("--out", required=True, metavar="FILE", help=".csv, .geojson (for QuPath) or .parquet")
    add("--summary", metavar="FILE", help=".csv with counts and densities for each image")
    add("--overlay", metavar="FILE", help=".png or .jpg with a coloured dot on each nucleus")
    add("--region", metavar="FILE", help="QuPath annotations (GeoJSON) to stay inside")
    add("--scheduler", metavar="ADDRESS", help="send the tiles to a Dask cluster")

    train = command("train", "train a model on your own labels")
    _add_inputs(train, points_required=True)
    add = train.add_argument
    add(
        "--from",
        dest="start",
        metavar="NAME|DIR",
        help="context (default), dual, a model's folder, or scratch",
    )
    add("--out", required=True, metavar="DIR", help="the folder for the model")
    add("--epochs", type=int, metavar="N", help="default: 30")
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--tissue", metavar="TEXT", help="what the model is for; predict prints it")

    add = command("evaluate", "score one table of nuclei against another").add_argument
    add("predicted", metavar="PREDICTED", help="a point file or a folder of them")
    add("truth", metavar="TRUTH", help="likewise")
    add("--by", choices=["id", "position"], help="default: id if the positions agree")
    add("--radius", type=float, metavar="PX", help="the greatest distance in a pair (default: 6)")
    add("--merge", type=_merge, action="append", metavar="A=B+C", help="score B and C as A")
    add("--mpp", type=float, metavar="X", help="µm per pixel, for a table in microns")
    return top


def _print_counts(summary: Any) -> None:
    counts = summary.dropna(subset="nuclei").set_index("image").filter(regex="^(n_|nuclei$)")
    counts.columns = counts.columns.str.removeprefix("n_")
    if len(counts) > 1:
        counts.loc["(all)"] = counts.sum()
    print(counts.rename_axis(None).to_string())


def _run(command: str, options: dict[str, Any]) -> None:
    match command:
        case "data":
            from dvcnn_lib.data.sources import verify

            print(verify(**options).to_string(header=False))
        case "reproduce":
            from dvcnn_lib.report.reproduce import reproduce

            print(f"The book is at {reproduce(**options)}")
        case "predict":
            _print_counts(dvcnn_lib.predict(**options))
        case "train":
            print(f"On the held-out images: {dvcnn_lib.train(**options)}")
            print(f"\nSaved. To use it, give `dvcnn predict` the option --model {options['out']}")
        case "evaluate":
            print(dvcnn_lib.evaluate(merge=dict(options.pop("merge", ())), **options))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 if all went well, 1 after an error, and 2 for bad usage."""
    options = vars(parser().parse_args(arguments))
    log = logging.getLogger("dvcnn")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        _run(options.pop("command"), options)
    except (InputError, OSError) as error:
        if isinstance(error, IncompleteError):
            _print_counts(error.result)
        print(f"dvcnn: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("dvcnn: Stopped. The same command continues from here.", file=sys.stderr)
        return 130
    return 0
