"""What a run has spent on models."""

from ..events.base import Record
from ..events.models import Budget, ModelAnswered


class Usage:
    """Usage totals a run's tokens and cost.

    One reply without a price or a token count makes that total unknown, rather than too low.
    """

    def __init__(self) -> None:
        self.calls = 0
        self.input_tokens = 0
        self.output_tokens = 0
        self.cost = 0.0
        self.seconds = 0.0
        self.tokens_known = True
        self.cost_known = True

    def apply(self, record: Record) -> None:
        if isinstance(record.event, ModelAnswered):
            self.calls += 1
            self.seconds += record.event.seconds
            self.charge(record.event.input_tokens, record.event.output_tokens, record.event.cost)

    def charge(self, input_tokens: int | None, output_tokens: int | None, cost: float | None) -> None:
        self.input_tokens += input_tokens or 0
        self.output_tokens += output_tokens or 0
        self.cost += cost or 0
        self.tokens_known &= input_tokens is not None and output_tokens is not None
        self.cost_known &= cost is not None

    def exhausts(self, budget: Budget) -> str | None:
        """Returns, in words, the limit that the known spend has reached."""
        if budget.calls is not None and self.calls >= budget.calls:
            return f"{budget.calls} model calls"
        if budget.tokens is not None and self.input_tokens + self.output_tokens >= budget.tokens:
            return f"{budget.tokens} tokens"
        if budget.cost is not None and self.cost >= budget.cost:
            return f"${budget.cost:g}"
        return None

    def summary(self) -> dict[str, int | float | None]:
        return {
            "model_calls": self.calls,
            "input_tokens": self.input_tokens if self.tokens_known else None,
            "output_tokens": self.output_tokens if self.tokens_known else None,
            "cost": round(self.cost, 6) if self.cost_known else None,
        }
