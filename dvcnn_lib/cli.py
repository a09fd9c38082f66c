"""The `dvcnn` command: argument parsing only. Each subcommand calls one public function."""

import argparse
import logging
import shlex
import signal
import sys
from collections.abc import Sequence
from io import TextIOWrapper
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
        help="nucleus positions, outlines or label images: a file or a folder; may be repeated",
    )
    _add_scale(command)


def _add_scale(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--mpp", type=float, metavar="X", help="µm per pixel: about 0.5 at 20x, 0.25 at 40x")
    add("--units", choices=["px", "um"], help="the unit of a point table that does not name one")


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
    add("--export", metavar="FILE", help="write the nuclei and their folds to a CSV file")

    add = command("reproduce", "train, run the notebooks and build the book").add_argument
    add("--profile", choices=["quick", "paper"], help="a short training (default), or every run")
    add("--data", metavar="PATH", help="the data set (default: DVCNN_DATA)")
    add(
        "--out",
        metavar="DIR",
        help="the folder for the runs and the book (default: runs/<profile>)",
    )
    add("--scheduler", metavar="ADDRESS", help="send the runs to a Dask cluster")

    predict = command("predict", "classify the given nuclei, or find them first")
    _add_inputs(predict, points_required=False)
    add = predict.add_argument
    add("--model", metavar="NAME|DIR", help="context (default), dual, or a trained model's folder")
    add(
        "--out",
        required=True,
        metavar="FILE",
        help="the nuclei, as .csv, .geojson (for QuPath) or .parquet",
    )
    add(
        "--summary", metavar="FILE", help=".csv with counts and densities for each image and region"
    )
    add(
        "--overlay",
        metavar="FILE",
        help=".png or .jpg with the nuclei outlined; at full resolution within --region",
    )
    add(
        "--region",
        metavar="FILE|DIR",
        help="QuPath annotations (GeoJSON), or a folder of them; each class is counted apart",
    )
    add("--scheduler", metavar="ADDRESS", help="send the tiles to a Dask cluster")

    train = command("train", "train a model on your own labels")
    _add_inputs(train, points_required=True)
    add = train.add_argument
    add(
        "--from",
        dest="start",
        metavar="NAME|DIR",
        help="the model to start from: context (default), dual, a model's folder, or scratch",
    )
    add("--out", required=True, metavar="DIR", help="the folder for the model")
    add("--epochs", type=int, metavar="N", help="the length of the training (default: 30)")
    add(
        "--seed", type=int, metavar="N", help="decides the crops and the first weights (default: 0)"
    )
    add(
        "--corrections",
        action="store_true",
        help="in a result that you corrected, learn only the classes that you gave",
    )
    add("--tissue", metavar="TEXT", help="what the model is for; predict prints it")

    evaluate = command("evaluate", "score one table of nuclei against another")
    add = evaluate.add_argument
    add("predicted", metavar="PREDICTED", help="the predictions: a point file or a folder of them")
    add("truth", metavar="TRUTH", help="the labels: a point file or a folder of them")
    add("--against", metavar="OTHER", help="another prediction of the same images, to compare with")
    add("--per-image", metavar="FILE", help=".csv with each image's true and predicted counts")
    add(
        "--by",
        choices=["id", "position"],
        help="how rows are paired (default: by id if the positions agree, and else by position)",
    )
    add("--radius", type=float, metavar="PX", help="the greatest distance in a pair (default: 6)")
    add(
        "--merge",
        type=_merge,
        action="append",
        metavar="A=B+C",
        help="score the classes B and C as A; may be repeated",
    )
    add(
        "--images",
        action="append",
        metavar="IMAGE",
        help="the images that the points lie on, for their scale and bounds; may be repeated",
    )
    _add_scale(evaluate)
    return top


def _print_counts(summary: Any) -> None:
    places = [name for name in ("image", "region") if name in summary]
    counts = summary.dropna(subset="nuclei")
    counts.index = [": ".join(filter(None, row)) for row in counts[places].fillna("").to_numpy()]
    counts = counts.filter(regex="^(n_|nuclei$)")
    counts.columns = counts.columns.str.removeprefix("n_")
    if len(counts) > 1:
        counts.loc["(all)"] = counts.sum()
    print(counts.rename_axis(None).to_string())


def _model_argument(folder: str) -> str:
    """How to name a folder to --model, where a bare `context` is the shipped model."""
    from dvcnn_lib.models.store import SHIPPED

    return shlex.quote(f"./{folder}" if folder in SHIPPED else folder)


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
            print(f"On the held-out labels: {dvcnn_lib.train(**options)}")
            model = _model_argument(options["out"])
            print(f"\nSaved. To use it, give `dvcnn predict` the option --model {model}")
        case "evaluate":
            merge: dict[str, list[str]] = {}
            for name, parts in options.pop("merge", []):
                merge.setdefault(name, []).extend(parts)
            print(dvcnn_lib.evaluate(merge=merge, **options))


def _set_up_process() -> None:
    """Let `kill` stop us as Ctrl-C does, and let any file name be printed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _fail(message: object, status: int = 1) -> int:
    print(f"dvcnn: {message}", file=sys.stderr)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 if all went well, 1 after an error, and 2 for bad usage."""
    if arguments is None:
        _set_up_process()
    options = vars(parser().parse_args(arguments))
    log = logging.getLogger("dvcnn")
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    log.setLevel(logging.INFO)
    try:
        _run(options.pop("command"), options)
    except IncompleteError as error:
        _print_counts(error.result)
        return _fail(error)
    except InputError as error:
        return _fail(error)
    except OSError as error:
        reason = error.strerror or error
        return _fail(f"{error.filename}: {reason}." if error.filename else reason)
    except MemoryError:
        return _fail("Out of memory. Close other programs, or give fewer images or points at once.")
    except KeyboardInterrupt:
        return _fail("Stopped. The same command continues from here.", status=130)
    return 0
