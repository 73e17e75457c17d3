"""The five papers' experiments, on the public interface. docs/papers.md has the verdicts.

A paper's module has ``trials(scale)``, which lists plain settings; ``run(**trial)``, which gives
plain figures; and ``report(table, figure)``, which yields Markdown and draws. Where later trials
depend on a result, ``follow_up(trial, result)`` lists them.
"""
