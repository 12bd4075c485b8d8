from treadle.views.status import moment as moment
