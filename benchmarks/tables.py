"""Prints results as the Markdown tables of docs/evidence."""


def print_table(title, heading, rows):
    print(f"\n{title}\n")
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
