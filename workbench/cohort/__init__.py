"""Cohort studies: clips x policies x budgets x seeds."""
