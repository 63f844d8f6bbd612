"""Find the nearest of many prompts, in time that does not depend on their number."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice, pairwise

from migrate.text.patterns import compile_lazily

type Terms = frozenset[str | tuple[str, str]]

_MAX_CANDIDATE_COUNT = 24
# Outside ASCII each character is a token, since many scripts have no spaces between words.
_TOKEN = compile_lazily(r"[a-z0-9]+|\S")


def extract_terms(texts: Iterable[str]) -> Terms:
    """Return the tokens and the pairs of tokens in `texts`."""
    return frozenset().union(*map(_extract_text_terms, texts))


@lru_cache(maxsize=1024)
def _extract_text_terms(text: str) -> Terms:
    tokens = _TOKEN.findall(text.lower())
    return frozenset(chain(tokens, pairwise(tokens)))


class NearestIndex[Item]:
    """An inverted index of items by their `terms`. A query scores those with its rarest terms."""

    def __init__(self, terms: Mapping[Item, Terms]) -> None:
        shared = frozenset.intersection(*terms.values())
        self._terms = OrderedDict((item, item_terms - shared) for item, item_terms in terms.items())
        # Unlike a dict, an OrderedDict finds its first key at once after many removals.
        self._postings: dict[object, OrderedDict[Item, None]] = defaultdict(OrderedDict)
        for item, distinctive_terms in self._terms.items():
            for term in distinctive_terms:
                self._postings[term][item] = None

    def remove(self, item: Item) -> None:
        for term in self._terms.pop(item, ()):
            del self._postings[term][item]

    def find_nearest(self, query: Terms) -> list[Item]:
        """Return the items with the fewest terms that only they or only `query` have.

        If `query` has no term that distinguishes any, return the first item.
        """
        terms = {item: self._terms[item] for item in self._select_candidates(query)}
        if all(item_terms and item_terms.isdisjoint(query) for item_terms in terms.values()):
            return list(islice(terms, 1))
        distances = {
            item: len(item_terms) - 2 * len(item_terms & query)
            for item, item_terms in terms.items()
        }
        least = min(distances.values(), default=0)
        return [item for item, distance in distances.items() if distance == least]

    def _select_candidates(self, query: Terms) -> Iterator[Item]:
        # The first item is the likeliest, since most programs keep the recorded order.
        yield from islice(self._terms, _MAX_CANDIDATE_COUNT // 4)
        terms = (term for term in query if self._postings.get(term))
        rarest_first = sorted(terms, key=lambda term: (len(self._postings[term]), repr(term)))
        selected: set[Item] = set()
        for item in chain.from_iterable(self._postings[term] for term in rarest_first):
            if item not in selected:
                selected.add(item)
                yield item
            if len(selected) == _MAX_CANDIDATE_COUNT:
                return
