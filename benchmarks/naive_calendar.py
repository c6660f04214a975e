"""Step 2's event counts, a row at a time: the reference for its tests and for its benchmark."""


def naive_event_counts(rows: list[tuple[str, int, bool]], cap: int) -> list[tuple[int, int, int, int]]:
    """For each (group, day number, happened): days since, days until, and the 7-day sums back and ahead."""
    events = {(group, day) for group, day, happened in rows if happened}

    def elapsed(backwards: bool) -> dict[tuple[str, int], int]:
        last_seen, days = {}, {}
        for group, day, happened in sorted(rows, reverse=backwards):
            if happened:
                last_seen[group] = day
            days[group, day] = min(abs(day - last_seen[group]), cap) if group in last_seen else cap
        return days

    since, until = elapsed(backwards=False), elapsed(backwards=True)
    return [
        (
            since[group, day],
            until[group, day],
            sum((group, day - step) in events for step in range(7)),
            sum((group, day + step) in events for step in range(7)),
        )
        for group, day, _ in rows
    ]
