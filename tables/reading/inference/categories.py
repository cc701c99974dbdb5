"""Drafting a column of categories: named ones, grades, labelled codes or a ticked box."""

from collections.abc import Mapping
from dataclasses import dataclass

from inpp.storage.errors import plural, quoted
from inpp.tables.columns import CategoryColumn
from inpp.tables.reading.inference.kinds import in_grade_order, is_tick
from inpp.tables.reading.inference.non_features import MOST_CATEGORIES, LeftOut
from inpp.tables.reading.inference.options import InferOptions
from inpp.tables.reading.inference.texts import Texts
from inpp.tables.spelling import Vocabulary, fold, is_gap, natural_order, truth
from inpp.tables.wording import missing_options

_EMPTY = "(empty)"


@dataclass(frozen=True, eq=False, repr=False)
class CategoryDrafter:
    name: str
    options: InferOptions
    notes: list[str]

    def ticked(self, texts: Texts) -> CategoryColumn | None:
        """A box that is ticked or left empty, if that is what all but the rarest cells show.

        So is any one word beside empty cells, which as gaps would leave the column nothing to tell.
        """
        name, options = self.name, self.options
        if texts.counts()[""] < options.threshold(name, ""):
            return None
        texts = texts.without(set(filter(is_gap, texts.names))).respelled(name, options)
        counts = texts.common(name, options, fold).counts()
        ticks = [text for text, _ in counts.most_common()]
        if not ticks or counts[ticks[0]] < options.threshold(name, fold(ticks[0])):
            return None
        others = texts.count_outside({*ticks, *(t for t in texts.names if is_tick(name, t))})
        if options.may_show(others, name, "other"):
            return None
        if all(is_tick(name, text) for text in ticks):
            known = [text for text in ticks if truth(text) and fold(text) != "t"]
            categories, codes = ("No", "Yes"), {text: "Yes" for text in ticks if text not in known}
        elif len(ticks) == 1 and ticks[0][0].isalpha() and len(ticks[0]) <= 500:
            categories, codes = (_EMPTY, ticks[0]), {}
        else:
            return None
        self.notes.append(
            f"Read {name!r} as a box that is ticked or left empty, so an empty cell is "
            f"{categories[0]!r}. If it is unknown instead, pass {missing_options(name, [''])}."
        )
        return CategoryColumn(name=name, categories=categories, codes={"": categories[0]} | codes)

    def named(self, texts: Texts, labels: Mapping[str, str], *, is_ordinal: bool) -> CategoryColumn:
        """Draft named categories. `labels` are those that statistics files give the codes."""
        name, counts, options = self.name, texts.counts(), self.options
        enough, commonest = options.threshold_in_words, counts.most_common(MOST_CATEGORIES)
        named = natural_order(
            text for text, n in commonest if n >= options.threshold(name, fold(text))
        )
        if not named:
            raise LeftOut(f"none of its values has {enough}.")
        codes = texts.codes_for(named) or codes_for(named, labels)
        is_ordered = is_ordinal and {*codes.values()} == {*named}
        if is_ordered:
            named = list(dict.fromkeys(codes.values()))
        elif grades := in_grade_order(named):
            named, is_ordered = grades, True
        other, has_rare = None, len(counts) > len(named)
        if has_rare or not options.fine:  # or `other` would show that one person has a rare value
            other = next((text for text in named if fold(text) == "other"), None)
        if has_rare:
            rare = plural(len(counts) - len(named), "rare category", "rare categories")
            unnamed = texts.count_outside(set(named))
            if other is None and unnamed >= options.threshold(name, "other"):
                other = "other"
                named.append(other)
            self.notes.append(
                f"Folded {rare} of {quoted([name])} into {other!r}."
                if other
                else f"Left {rare} of {quoted([name])} unnamed, to be read as missing: a category "
                f"'other' would stand for fewer than {enough}."
            )
        fields = {"name": name, "categories": named, "other": other, "codes": codes}
        is_ordered = is_ordered and not other
        return CategoryColumn.parse(fields | {"ordered": is_ordered}, f"Column {name!r}")


def codes_for(names: list[str], labels: Mapping[str, str]) -> dict[str, str]:
    """The codes whose labels are among the names, in the file's order. None is itself a name."""
    known = Vocabulary(names)
    codes = {
        code: names[at] for code, text in labels.items() if (at := known.find(text)) is not None
    }
    return {} if any(map(known.matches, codes)) else codes
