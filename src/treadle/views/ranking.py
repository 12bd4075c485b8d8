from treadle.views.status import by_fleet as by_fleet
from treadle.views.status import ranked as ranked
