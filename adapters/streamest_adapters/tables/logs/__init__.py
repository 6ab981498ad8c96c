"""Robot logs as tables: ROS bags, MCAP, PX4's ULog and GPX. They need the robot extra."""
