"""The error that the command line shows without a traceback."""

JAX_MISSING = (
    "this model needs JAX. Install it with `pip install -e '.[jax]'` in the adaptive-features "
    "checkout, or with `pip install jax`."
)


class UserError(ValueError):
    """A problem that the user can mend. The message says how."""
