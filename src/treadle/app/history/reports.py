from treadle.app.history.recordings import report as report
