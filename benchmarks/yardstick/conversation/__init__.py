"""Multi-turn attacks by Redwave and its peers on small real agents, with the same turns and the same checks."""
