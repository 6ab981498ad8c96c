"""The test rig: how long thirty days of the column take, and what the examples achieve."""

import time

from benchmarks.timing import print_table
from examples.column import column
from examples.rover import rover
from streamest_sim import Column, Rig, Rover

DAYS = 30


def month():
    """The rig after thirty days, those days, and their CPU seconds."""
    Rig(column.CONFIG, Column(), period="10s").run("2d")  # compiles
    rig, start = Rig(column.CONFIG, Column(), period="10s"), time.process_time()
    run = rig.run(f"{DAYS}d")
    return rig, run, time.process_time() - start


def print_speed(rig, run, seconds):
    row = [DAYS, f"{len(run.t):,}", f"{rig.engine.received:,}", seconds, f"{run.seconds / seconds:,.0f}"]
    print_table("The rig", ["Days of the column", "Steps", "Messages", "CPU seconds", "× real time"], [row])


def speed():
    print_speed(*month())


def rover_errors(seed):
    """RMS millimetres over two laps, on feedback alone and looking ahead."""
    errors = []
    for look_ahead in (False, True):
        rig = Rig(rover.CONFIG, Rover(seed=seed), period="20ms")
        rover.teach(rig)
        rig.controller = rover.HeightController(look_ahead)
        errors.append(1000 * rover.drive(rig, 2))
    return errors


def main():
    errors = [rover_errors(seed) for seed in range(10)]
    by_ratio = sorted(([alone, ahead, ahead / alone] for alone, ahead in errors), key=lambda row: row[2])
    print_table(
        "The rover's clearance error on ten terrains",
        ["Terrain", "Feedback alone, mm", "Looking ahead, mm", "Ratio"],
        [["Best", *by_ratio[0]], ["Worst", *by_ratio[-1]]],
    )
    rig, run, seconds = month()
    butane, alarms = run["butane"], run["thermocouples"].share("inconsistent")
    print_table(
        "Thirty days of the column",
        ["Soft sensor's RMSE", "Last lab result's RMSE", "Truth within bounds", "False alarms"],
        [[butane.rmse, butane.baseline_rmse, f"{butane.coverage:.1%}", f"{alarms:.1%}"]],
    )
    print_speed(rig, run, seconds)


if __name__ == "__main__":
    main()
