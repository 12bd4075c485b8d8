from treadle.views.status import RepairStatus as RepairStatus
from treadle.views.status import repair_status as repair_status
