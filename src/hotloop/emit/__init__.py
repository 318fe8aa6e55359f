"""From schedules to source text and patches."""
