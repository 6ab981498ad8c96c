"""Small ROS bags. Times are in milliseconds."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

BAGS = ["run.bag", "run.db3", "run.mcap", "folder"]
RECORDED = 1_800_000_000 * 10**9


class Bag:
    def __init__(self, folder, name):
        self._ros1, self._connections = name.endswith(".bag"), {}
        self._store = get_typestore(Stores.ROS1_NOETIC if self._ros1 else Stores.LATEST)
        stem, _, suffix = name.partition(".")
        if self._ros1:
            self.path = folder / name
            self._writer = rosbag1.Writer(self.path)
        else:
            self.path = folder / stem / name if suffix else folder / stem
            storage = rosbag2.StoragePlugin.MCAP if suffix == "mcap" else rosbag2.StoragePlugin.SQLITE3
            self._writer = rosbag2.Writer(folder / stem, version=9, storage_plugin=storage)

    def __enter__(self):
        self._writer.open()
        return self

    def __exit__(self, *_):
        self._writer.close()

    def number(self, topic, recorded, value):
        self._write(topic, recorded, self._new("std_msgs/Float64", value))

    def point(self, topic, recorded, stamp, x, y=0.0):
        point = self._new("geometry_msgs/Point", x, y, 0.0)
        self._write(topic, recorded, self._new("geometry_msgs/PointStamped", self._header(stamp), point))

    def transforms(self, stamp, shifts):
        def transform(parent, child, x):
            parts = (
                self._new("geometry_msgs/Vector3", x, 0, 0),
                self._new("geometry_msgs/Quaternion", 0, 0, 0, 1),
            )
            moved = self._new("geometry_msgs/Transform", *parts)
            return self._new("geometry_msgs/TransformStamped", self._header(stamp, parent), child, moved)

        self._write(
            "/tf", stamp, self._new("tf2_msgs/TFMessage", [transform(*pair, x) for pair, x in shifts.items()])
        )

    def joints(self, stamp, positions):
        arrays = np.array([*positions.values()], float), np.zeros(0), np.zeros(0)
        self._write(
            "/joint_states",
            stamp,
            self._new("sensor_msgs/JointState", self._header(stamp), [*positions], *arrays),
        )

    def _new(self, kind, *fields):
        return self._store.types[kind.replace("/", "/msg/")](*fields)

    def _header(self, stamp, frame=""):
        time = self._new("builtin_interfaces/Time", stamp // 1000, stamp % 1000 * 10**6)
        return self._new("std_msgs/Header", *[0] * self._ros1, time, frame)

    def _write(self, topic, recorded, message):
        kind = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, kind, typestore=self._store)
        serialize = self._store.serialize_ros1 if self._ros1 else self._store.serialize_cdr
        self._writer.write(self._connections[topic], RECORDED + recorded * 10**6, serialize(message, kind))
