"""Types that the folders share."""

Setting = bool | int | float | str | list[int] | list[str]  # a parameter's value, as JSON holds it
