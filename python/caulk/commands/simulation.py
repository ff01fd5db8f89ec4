"""What `caulk run --simulate` and `caulk fit` share."""

import argparse
import signal
import sys

from .._base.library import CaulkError, say
from .._simulate import wording
from .._simulate.cards import Card, UnknownCardError, parse_card
from .._simulate.machine import SIMULATED_GPU
from .._simulate.shadow import SUPERVISOR
from . import SIGNALLED
from .parser import Parser, whole_number

# The simulated GPU's own limit.
_MOST_GPUS = 256


def _card(text: str) -> Card:
    try:
        return parse_card(text)
    except UnknownCardError as error:
        raise argparse.ArgumentTypeError(error) from None


def add_options(parser: Parser, card_option: str, card_help: str, steps: int | None) -> None:
    parser.add_argument(
        card_option,
        dest="card",
        type=_card,
        help=f"{card_help}: a size such as 24GiB, or a name such as h100",
    )
    parser.add_argument(
        "--gpus",
        type=whole_number(most=_MOST_GPUS),
        metavar="N",
        help="how many such cards the machine has (default: 1)",
    )
    parser.add_argument(
        "--steps",
        type=whole_number(),
        default=steps,
        metavar="N",
        help=f"stop after this many steps of the program's loop (default: {steps or 'never'})",
    )


def begin(card: Card, has_real_saves: bool) -> None:
    # Exceptions, unlike the default, let the temporary folders go.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(SIGNALLED + number))
    if not (SIMULATED_GPU.exists() and SUPERVISOR.exists()):
        raise CaulkError("the simulated GPU has not been built; run ./dev build")
    say(wording.warning(card, has_real_saves))
