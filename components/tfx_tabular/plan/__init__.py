"""Plans: parse, check, suggest and fit them; apply and store what was fitted."""
