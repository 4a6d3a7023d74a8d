"""A story's object tree, read straight from its memory (Z-Machine Standard, sections 12 and 13).

Jericho's own view of the tree decodes every name on every call, and is empty without bindings.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from .story import dictionary_entries, word_at


class ObjectTree:
    """Tells where each object is, which attributes it has, and which words name it.

    Args:
        story: The story file's contents.
        dictionary: Its words, in its own order.
        is_noise: Whether an object's attribute is scratch space, and so no part of its state.
    """

    def __init__(
        self, story: bytes, dictionary: list[str], is_noise: Callable[[int, int], bool]
    ) -> None:
        self._small = story[0] <= 3
        self._attribute_bytes, self._link_bytes = (4, 1) if self._small else (6, 2)
        self._entry_bytes = self._attribute_bytes + 3 * self._link_bytes + 2
        self._table = word_at(story, 0x0A) + 2 * (31 if self._small else 63) - self._entry_bytes

        # No count is stored: the entries end where the first property list begins.
        lists: list[int] = []
        end = word_at(story, 0x0E)
        while self._entry(len(lists) + 2) <= end:
            lists.append(word_at(story, self._entry(len(lists) + 2) - 2))
            end = min(end, lists[-1])
        self._count = len(lists)

        bits = 8 * self._attribute_bytes
        self._masks = [0] + [
            sum(1 << bits - 1 - bit for bit in range(bits) if not is_noise(number, bit))
            for number in range(1, self._count + 1)
        ]
        self.word_addresses = dict(
            zip(dictionary, dictionary_entries(story, len(dictionary)), strict=True)
        )
        properties = {n: list(self._properties(story, at)) for n, at in enumerate(lists, start=1)}
        self.named_by = self._read_names(properties)
        self.values = {n: [v for _, values in own for v in values] for n, own in properties.items()}

    def parent(self, memory: bytes | memoryview, number: int) -> int:
        return self._link(memory, number, 0)

    def attributes(self, memory: bytes, number: int) -> int:
        start = self._entry(number)
        return int.from_bytes(memory[start : start + self._attribute_bytes]) & self._masks[number]

    def everything(self, memory: bytes) -> dict[int, int]:
        """Each object, with a hash of its state."""
        return {
            number: hash((number, self.attributes(memory, number), self.parent(memory, number)))
            for number in range(1, self._count + 1)
        }

    def changes(self, before: bytes, after: bytes) -> list[tuple[int, int, int]]:
        """Each object whose parent or attributes differ, with its new ones."""
        table = slice(self._entry(1), self._entry(self._count + 1))
        if before[table] == after[table]:
            return []
        old, new = (np.frombuffer(memory[table], np.uint8) for memory in (before, after))
        numbers = np.unique((old != new).nonzero()[0] // self._entry_bytes + 1).tolist()
        states = (
            [(n, self.parent(memory, n), self.attributes(memory, n)) for n in numbers]
            for memory in (before, after)
        )
        return [now for then, now in zip(*states, strict=True) if now != then]

    def contents(self, memory: bytes, room: int) -> dict[int, int]:
        """Each object within a room, with a hash of its state and that of all that holds it."""
        states: dict[int, int] = {}
        holders = [(room, 0)]
        while holders:
            holder, holder_state = holders.pop()
            number = self._link(memory, holder, 2)
            while number and number not in states:  # some games leave loops in the tree
                states[number] = hash((number, self.attributes(memory, number), holder_state))
                holders.append((number, states[number]))
                number = self._link(memory, number, 1)
        return states

    def _entry(self, number: int) -> int:
        return self._table + number * self._entry_bytes

    def _link(self, memory: bytes | memoryview, number: int, which: int) -> int:
        """An object's parent (0), next sibling (1) or first child (2)."""
        address = self._entry(number) + self._attribute_bytes + which * self._link_bytes
        linked = memory[address] if self._small else word_at(memory, address)
        return linked if linked <= self._count else 0

    def _read_names(
        self, properties: dict[int, list[tuple[int, list[int]]]]
    ) -> dict[str, list[int]]:
        """Compilers number the property of names differently: it is the one full of words."""
        words = {address: word for word, address in self.word_addresses.items()}
        found = [
            (property_number, number, [words[value] for value in values])
            for number, own in properties.items()
            for property_number, values in own
            if values and all(value in words for value in values)
        ]
        counts = Counter(property_number for property_number, _, _ in found)
        names_property = max(counts, key=counts.__getitem__, default=None)
        named_by = defaultdict(list)
        for property_number, number, names in found:
            for name in names if property_number == names_property else ():
                named_by[name].append(number)
        return dict(named_by)

    def _properties(self, story: bytes, address: int) -> Iterator[tuple[int, list[int]]]:
        end = len(story) - 67  # room for the longest property
        address += 1 + 2 * story[min(address, end)]  # past the short name
        while address < end and (first := story[address]):
            address += 1
            if self._small:
                number, size = first & 0x1F, (first >> 5) + 1
            elif first & 0x80:
                number, size = first & 0x3F, story[address] & 0x3F or 64
                address += 1
            else:
                number, size = first & 0x3F, 2 if first & 0x40 else 1
            words = [word_at(story, at) for at in range(address, address + size - 1, 2)]
            yield number, words if size > 1 else [story[address]]
            address += size
