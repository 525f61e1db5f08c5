"""The configured numbers for a paper: as rows, as CSV and as LaTeX."""

import csv
import io
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from adaptive_features.store.files import Store, checksum
from adaptive_features.store.index import read_index
from adaptive_features.studies.common.columns import as_text_cell

CSV, TEX = "numbers.csv", "numbers.tex"
_MACROS = r"""% \afp{NAME} is a value, and \afpinterval{NAME} its 95% interval.
% \afpraw{NAME} expands to the plain value, such as -1.30e-7, for siunitx and for bookmarks.
\providecommand{\afpdefine}[3]{%
  \expandafter\gdef\csname afp/value/\detokenize{#1}\endcsname{#2}%
  \expandafter\gdef\csname afp/interval/\detokenize{#1}\endcsname{#3}}
\providecommand{\afplookup}[2]{%
  \ifcsname afp/#1/\detokenize{#2}\endcsname
    \ensuremath{\csname afp/#1/\detokenize{#2}\endcsname}%
  \else
    \PackageError{afp}{There is no number `\detokenize{#2}'}{See numbers.csv.}%
  \fi}
\providecommand{\afp}[1]{\afplookup{value}{#1}}
\providecommand{\afpinterval}[1]{\afplookup{interval}{#1}}
\providecommand{\afpdefineraw}[2]{\expandafter\gdef\csname afp/raw/\detokenize{#1}\endcsname{#2}}
\providecommand{\afpraw}[1]{%
  \csname\ifcsname afp/raw/\detokenize{#1}\endcsname
    afp/raw/\detokenize{#1}\else afp/unknown\fi\endcsname}
\expandafter\gdef\csname afp/unknown\endcsname{\afpThereIsNoSuchNumber}
"""


class Number(NamedTuple):
    name: str  # an entry of an array also has its place, as in slope/width=64
    value: float
    low: float
    high: float
    place: tuple[str, ...] = ()  # as the number's table has it, after the number's own name

    def rounded(self) -> list[str]:
        """The value and its two ends, rounded to the second digit of the interval's width, as 0.52
        or 1.3e-07.
        """
        if math.isnan(self.value):
            return ["unknown"] * 3
        size, width = abs(self.value), self.high - self.low
        if not 1e-9 * size < width < math.inf:  # then four digits of the value
            return [f"{each:z.4g}".replace("nan", "unknown") for each in self[1:4]]
        last = math.floor(math.log10(float(f"{width:.2g}"))) - 1
        power = math.floor(math.log10(max(size, width)))
        power = 0 if -4 < power < 6 else power
        digits = (round(each / 10**power, power - last) for each in self[1:4])
        return [f"{d:z.{max(power - last, 0)}f}" + (f"e{power}" if power else "") for d in digits]


def read_numbers(store: Store, tables: Mapping[str, str]) -> list[Number]:
    """`tables` holds each number's cached JSON file."""
    entries = [
        (name, place, values)
        for name, table in tables.items()
        for place, *values in json.loads(store.verified(table).read_bytes())
    ]
    names = [_name(name, place, lambda _: "-") for name, place, _ in entries]
    uses, seen, found = Counter(names), Counter[str](), []
    for short, (name, place, (value, low, high)) in zip(names, entries, strict=True):
        spelt = short if uses[short] == 1 else _name(name, place, _spelt_out)
        seen[spelt] += 1
        found.append(
            Number(
                spelt if seen[spelt] == 1 else f"{spelt}/{seen[spelt]}",
                value,
                low,
                high,
                (name, *place),
            )
        )
    return found


def _name(number: str, place: list[str], replacement: Callable[[re.Match[str]], str]) -> str:
    """Neither LaTeX nor a spreadsheet gives these characters a meaning. LaTeX joins two spaces."""
    parts = [number, *(re.sub(r"[^\w =.,+-]", replacement, each) for each in place)]
    return re.sub(" +", " ", "/".join(parts))


def _spelt_out(character: re.Match[str]) -> str:
    name = unicodedata.name(character[0], str(ord(character[0]))).removesuffix(" SIGN")
    return f"-{name.lower().replace(' ', '-')}-"


def withdraw(store: Store) -> None:
    """Remove the published numbers when a run starts, so that no paper is compiled with those of
    earlier code.
    """
    published = read_index(store.root).published
    for name in (CSV, TEX):
        if store.exists(name) and checksum(store.root / name) == published.get(name):
            (store.root / name).unlink()


def numbers_csv(numbers: list[Number]) -> str:
    text = io.StringIO()
    rows = (
        [as_text_cell(name), *(f"{each:z.7g}" for each in values)] for name, *values, _ in numbers
    )
    csv.writer(text, lineterminator="\n").writerows([Number._fields[:4], *rows])
    return text.getvalue()


def _in_latex(number: str) -> str:
    number = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", number)
    return number.replace("inf", r"\infty").replace("unknown", r"\mbox{unknown}")


def numbers_tex(numbers: list[Number]) -> str:
    lines = []
    for number in numbers:
        value, low, high = map(_in_latex, number.rounded())
        interval = low if "unknown" in low else f"[{low}, {high}]"
        lines.append(f"\\afpdefine{{{number.name}}}{{{value}}}{{{interval}}}\n")
        lines.append(f"\\afpdefineraw{{{number.name}}}{{{number.rounded()[0]}}}\n")
    return _MACROS + "".join(lines)
