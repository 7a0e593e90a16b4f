"""Sparse inputs, and their product with a table of weights."""

from typing import Any, TypeAlias

import chex
import jax
import jax.numpy as jnp
from flax import struct
from scipy.sparse import csr_array

from jaxnlp.errors import JaxnlpError
from jaxnlp.models.losses import at_least_float32
from jaxnlp.models.ranges import nan_outside_range, require_in_range


class SparseRows(struct.PyTreeNode):
    """A matrix in CSR form: row i has `values[starts[i]:starts[i + 1]]` at those `columns`.

    Entries from `starts[-1]` on are padding.

    >>> rows = SparseRows(jnp.array([2.0, 1.0]), jnp.array([0, 2]), jnp.array([0, 2]))
    >>> print(product(rows, jnp.array([[1.0], [10.0], [100.0]])))
    [[102.]]
    """

    values: Any  # [entries]
    columns: Any  # [entries]
    starts: Any  # [rows + 1]

    def row_of_each_entry(self) -> jax.Array:
        """Returns each entry's row, [entries]; padding gets the number of rows."""
        rows_ending_here = jnp.zeros(self.values.shape, int).at[self.starts[1:]].add(1, mode="drop")
        return rows_ending_here.cumsum()


class CompactRows(struct.PyTreeNode):
    """Sparse rows prepared for training, which makes their gradient a sparse product too.

    This form supports reverse-mode differentiation only.
    """

    features: Any  # [columns] the row of the table that each column stands for, or -1
    rows: SparseRows
    transposed: SparseRows  # the same entries, column by column
    penalty_shares: Any = None  # [columns] for `squared_weights`


Inputs: TypeAlias = jax.typing.ArrayLike | SparseRows | CompactRows | csr_array


def check_inputs(inputs: Inputs, features: int) -> None:
    """Raises an error for inputs that do not fit a table with so many rows."""
    if isinstance(inputs, SparseRows):
        require_in_range("feature id", inputs.columns, features)
    elif not isinstance(inputs, CompactRows) and jnp.shape(inputs)[-1:] != (features,):
        raise JaxnlpError(f"inputs of shape {jnp.shape(inputs)} do not end in {features} features")


def product(inputs: Inputs, table: jax.Array) -> jax.Array:
    """Returns `inputs @ table`: dense or sparse [rows, features] by [features, width].

    A SciPy matrix is multiplied on the host, so it cannot be traced, and compiles nothing.
    """
    if isinstance(inputs, csr_array):
        return inputs @ table
    chex.assert_rank(table, 2)
    check_inputs(inputs, len(table))
    if isinstance(inputs, CompactRows):
        return _product_with_transpose(inputs.rows, inputs.transposed, table[inputs.features])
    if isinstance(inputs, SparseRows):
        return _csr_product(inputs, table)
    return jnp.matmul(jnp.asarray(inputs, jnp.result_type(table)), table)


def squared_weights(inputs: Inputs, table: jax.Array) -> jax.Array:
    """Returns `sum(table ** 2)`, for a weight penalty.

    A batch with `penalty_shares` reads only the rows that it uses, each counted that many times.
    Over an epoch that comes to the same, and it allows row-sparse steps.
    """
    if isinstance(inputs, CompactRows) and inputs.penalty_shares is not None:
        return inputs.penalty_shares @ jnp.square(table[inputs.features]).sum(-1)
    return jnp.square(table).sum()


def _csr_product(matrix: SparseRows, table: jax.Array) -> jax.Array:
    from jax.experimental.sparse import BCSR  # slow to import, and the host does without it

    table = jnp.asarray(table)
    dtype, table = table.dtype, at_least_float32(table)  # the kernels cannot add in 16 bits
    entries, shape = matrix.values.shape[0], (matrix.starts.shape[0] - 1, len(table))
    if entries == 0 or shape[0] == 0:
        return jnp.zeros((shape[0], table.shape[1]), dtype)
    values = nan_outside_range(jnp.asarray(matrix.values, table.dtype), matrix.columns, shape[1])
    # The CPU kernel trusts its indices, and would read outside the arrays.
    columns = jnp.clip(matrix.columns, 0, shape[1] - 1).astype(jnp.int32)
    if any(map(jax.export.is_symbolic_dim, (entries, shape[0]))):  # which that kernel cannot have
        terms = values[:, None] * table[columns]
        return jax.ops.segment_sum(terms, matrix.row_of_each_entry(), shape[0]).astype(dtype)
    starts = jnp.clip(matrix.starts, 0, entries).astype(jnp.int32)
    return (BCSR((values, columns, starts), shape=shape) @ table).astype(dtype)


@jax.custom_vjp
def _product_with_transpose(rows: SparseRows, transposed: SparseRows, table: Any) -> jax.Array:
    return _csr_product(rows, table)


def _forward(rows: SparseRows, transposed: SparseRows, table: Any) -> tuple[jax.Array, Any]:
    return _csr_product(rows, table), (rows, transposed, table)


def _backward(saved: Any, d_product: jax.Array) -> tuple[SparseRows, None, jax.Array]:
    rows, transposed, table = saved
    d_rows = d_product.at[rows.row_of_each_entry()].get(mode="fill", fill_value=0)
    d_values = (d_rows * table[rows.columns]).sum(-1).astype(rows.values.dtype)
    return SparseRows(d_values, None, None), None, _csr_product(transposed, d_product)


_product_with_transpose.defvjp(_forward, _backward)
