"""The AppraiseAI panel, its logic and its self-test."""
