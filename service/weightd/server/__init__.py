"""The processes: the Flask app, gunicorn, the trainers and their supervisor."""
