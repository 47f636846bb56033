"""From plain text to triples: sentences, entities, pairs, and then a relation model."""
