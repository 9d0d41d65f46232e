"""From the plan and what runs now to the steps of a change, as plain data."""
