"""Features as named blocks. Their order is that of an embedding's rows, so stored weights depend on it."""

import itertools

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike


class Blocks:
    """Each block's name and number of columns, in order.

    >>> blocks = Blocks(piece=6, in_check=1)
    >>> blocks.width, blocks["in_check"]
    (7, slice(6, 7, None))
    """

    def __init__(self, **widths: int) -> None:
        ends = list(itertools.accumulate(widths.values()))
        self._columns = {name: slice(end - widths[name], end) for name, end in zip(widths, ends, strict=True)}
        self._widths, self.width = widths, ends[-1]

    def __getitem__(self, name: str) -> slice:
        return self._columns[name]

    def join(self, **blocks: ArrayLike) -> Array:
        """A block of one column may come without its last axis."""
        assert blocks.keys() == self._columns.keys()
        rank = max(map(jnp.ndim, blocks.values()))
        ordered = [jnp.asarray(blocks[name]) for name in self._columns]
        ordered = [block if block.ndim == rank else block[..., None] for block in ordered]
        assert [block.shape[-1] for block in ordered] == [each.stop - each.start for each in self._columns.values()]
        return jnp.concatenate(ordered, axis=-1, dtype=jnp.float32)

    def join_rows(self, **blocks: Array) -> Array:
        """The same along the first axis."""
        assert {name: block.shape[0] for name, block in blocks.items()} == self._widths
        return jnp.concatenate([blocks[name] for name in self._columns], dtype=jnp.float32)
