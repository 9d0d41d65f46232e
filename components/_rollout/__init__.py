"""How a running engine is changed: the strategies, draining and disruption budgets."""
