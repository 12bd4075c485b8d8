from treadle.app.settings.extensions import SQUAD, find, project_folder, user_folder

__all__ = ["SQUAD", "find", "project_folder", "user_folder"]
