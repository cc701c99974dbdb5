"""Running a study's plan: its analyses, their costs, and one report."""
