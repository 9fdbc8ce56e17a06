"""Flask blueprints and marshmallow schemas. Routes only translate; use cases do the work."""
