"""Work that goes on without a person: plans, sub-agents and mates."""
