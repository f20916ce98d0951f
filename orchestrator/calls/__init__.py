"""What every request to a model or the target goes through: pace, budget, retry and the record."""
