from decimal import Decimal

from hypothesis import strategies as st

# Every valid price: up to 15 digits, and from 1e-300 to under 1e18 in size.
decimals = st.builds(
    lambda digits, exponent: Decimal(digits).scaleb(exponent),
    st.integers(-(10**15) + 1, 10**15 - 1),
    st.integers(-12, 3) | st.integers(-300, 3),
)
