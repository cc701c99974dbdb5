"""Joining the drafts' categories, or their classes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from inpp.storage.errors import quoted
from inpp.tables.merge.remarks import Remarks
from inpp.tables.spelling import Vocabulary, fold, likely_meant, natural_order, truth
from inpp.tables.wording import option, value_options


@dataclass(frozen=True)
class Names:
    """The categories of a column, or the classes of a label."""

    names: Sequence[str]
    codes: Mapping[str, str]
    missing: Sequence[str]
    ordered: bool = False

    def renamed(self, new: Mapping[str, str]) -> "Names":
        """Rename some. An old name lives on as a code, so its owner's table is read as it is."""
        own, agreed = Vocabulary(new), list(new.values())
        changes = {name: agreed[at[0]] for name in self.names if (at := own.matches(name))}
        changes = {old: name for old, name in changes.items() if fold(old) != fold(name)}
        return replace(
            self,
            names=list(dict.fromkeys(changes.get(name, name) for name in self.names)),
            codes=changes | {code: changes.get(name, name) for code, name in self.codes.items()},
        )

    def answers(self) -> dict[str, bool]:
        """The names that say yes or no. Beside other names, `No` or `1` alone is not one."""
        found = {name: said for name in self.names if (said := truth(name)) is not None}
        words = {said for name, said in found.items() if not fold(name).isdigit()}
        return found if len(found) == len(self.names) or len(words) == 2 else {}


def merge_names(
    column: str, versions: Mapping[str, Names], translations: Mapping[str, str], remarks: Remarks
) -> Names:
    listed = Vocabulary(name for each in versions.values() for name in each.names)
    if unknown := [name for name in translations if not listed.matches(name)]:
        remarks.problems.add(f"no draft has {quoted(unknown)} in {column!r}. Correct --map-value.")
    versions = {source: each.renamed(translations) for source, each in versions.items()}
    for find in (_answers, _decoded):
        new = find(list(versions.values()))
        if same := {old: name for each in new for old, name in each.items()}:
            pairs = ", ".join(f"{old!r} as {name!r}" for old, name in same.items())
            remarks.notes.append(f"In {column!r}, read {pairs}.")
            versions = {
                s: each.renamed(n) for (s, each), n in zip(versions.items(), new, strict=True)
            }
    _compare(column, versions, remarks)

    lists = list(versions.values())
    names = natural_order(union(each.names for each in lists))
    known = Vocabulary(names)
    whole = [each for each in lists if each.ordered and len(each.names) == len(names)]
    if whole:
        names = [names[known.matches(name)[0]] for name in whole[0].names]
    codes = _join_codes(column, lists, names, remarks)
    if "" in codes and not all("" in each.codes for each in lists):
        meant = option("map-value", f"{column}:={codes.pop('')}")
        remarks.doubt(
            column,
            "an empty cell is an answer in one draft and missing in another. Here it is missing, "
            f"so an owner who leaves it empty to answer must read its table with {meant}.",
        )
    taken = Vocabulary([*names, *codes])
    missing = [code for code in union(each.missing for each in lists) if not taken.matches(code)]
    return Names(names, codes, missing, ordered=bool(whole))


def union(lists: Iterable[Sequence[str]], *, headers: bool = False) -> list[str]:
    """All names, each in the spelling of the first list that has it."""
    found: list[str] = []
    for names in lists:
        earlier = Vocabulary(found, headers=headers)
        found += [name for name in names if not earlier.matches(name)]
    return found


def _answers(lists: list[Names]) -> list[dict[str, str]]:
    """For each list, its yes and no in the first spelling of each. Words go before digits."""
    answers, usual = [each.answers() for each in lists], dict[bool, str]()
    for own in sorted(answers, key=lambda own: (any(map(str.isdigit, own)), -len(own))):
        for name, said in own.items():
            usual.setdefault(said, name)
    if len(lists) < 2 or not all(answers):
        return [{} for _ in lists]
    return [
        {name: usual[said] for name, said in own.items() if fold(name) != fold(usual[said])}
        for own in answers
    ]


def _decoded(lists: list[Names]) -> list[dict[str, str]]:
    """For each list that holds only what another draft has as codes, the names behind them."""
    found = []
    for each in lists:
        keys = [other for other in lists if other is not each and not each.codes]
        keys = [k for k in keys if {*each.names} <= {*k.codes} and not {*each.names} <= {*k.names}]
        found.append({name: keys[0].codes[name] for name in each.names} if keys else {})
    return found


def _join_codes(
    column: str, lists: list[Names], names: list[str], remarks: Remarks
) -> dict[str, str]:
    known = Vocabulary(names)
    meanings: dict[str, set[str]] = {}
    for each in lists:
        for code, name in each.codes.items():
            meanings.setdefault(code, set()).add(names[known.matches(name)[0]])
    for each in lists:  # a code must not take over what another site writes as a name
        for name in {*each.names} & {*meanings} - {*each.codes}:
            meanings[name].add(names[known.matches(name)[0]])
    if clashes := [code for code, meant in meanings.items() if len(meant) > 1]:
        remarks.doubt(
            column,
            f"they give different meanings to {quoted(clashes)}, so the schema keeps no codes. An "
            "owner whose table holds codes must translate them with --map-value or --map-class.",
        )
        return {}
    return {code: meant.pop() for code, meant in meanings.items()}


def _compare(column: str, versions: Mapping[str, Names], remarks: Remarks) -> None:
    """Name the first two drafts that have no name in common, or that spell one name in two ways."""
    folded = {source: {*map(fold, each.names)} for source, each in versions.items()}
    for one, other in combinations(versions, 2):
        ours = [name for name in versions[one].names if fold(name) not in folded[other]]
        theirs = [name for name in versions[other].names if fold(name) not in folded[one]]
        is_apart = not (folded[one] & folded[other]) - {"other"}
        guesses = {name: meant for name in theirs if (meant := likely_meant(name, ours))}
        if (is_apart and ours and theirs) or guesses:
            pairs = guesses or {theirs[0]: "THEIRS"}
            options = value_options(column, map("=".join, pairs.items()))
            lead = "they share no category. " if is_apart else ""
            remarks.doubt(
                column,
                f"{lead}{one} has {quoted(ours)} and {other} has {quoted(theirs)}, and the schema "
                f"lists them all. If some mean the same, merge again with {options}.",
            )
            return
