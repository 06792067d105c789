"""Plans: how they are drafted, checked and saved."""
