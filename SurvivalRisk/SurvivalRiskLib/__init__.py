"""The SurvivalRisk module: its logic, its panel and its self-test."""
