"""Fused targets and casts the plain way: GICP, a mesh for each scan, and Embree to cast at the meshes."""

import numpy as np
import small_gicp
from embreex import mesh_construction, rtcore_scene
from scipy.ndimage import minimum_filter

COLUMNS = 1800


def registered(recording, number, reach):
    """By frame, for `reach` scans on each side: the sweep, its deskewed points, and its pose in this frame."""
    sweeps = {other: recording.sweep(other) for other in range(number - reach, number + reach + 1)}
    points = {other: sweep.deskewed().T.astype(float) for other, sweep in sweeps.items()}
    target, tree = small_gicp.preprocess_points(points[number], 0.3)
    poses = {number: np.eye(4)}
    for other in sweeps.keys() - {number}:
        source, _ = small_gicp.preprocess_points(points[other], 0.3)
        start = np.linalg.solve(sweeps[number].pose, sweeps[other].pose)
        poses[other] = small_gicp.align(target, source, tree, start).T_target_source
    return sweeps, points, poses


def cast(recording, number, origins, directions, leave_out=False):
    """(N,) the median of each ray's hits on the meshes of the scans, three on each side."""
    sweeps, points, poses = registered(recording, number, 3)
    origins = np.ascontiguousarray(np.broadcast_to(origins, directions.shape), "f4")
    hits = []
    for other in poses.keys() - {number} if leave_out else poses:
        scene = mesh(points[other], sweeps[other].channels, poses[other])
        hits.append(scene.run(origins, directions.astype("f4"), query="DISTANCE"))
    return np.ma.median(np.ma.masked_greater(hits, 1e6), axis=0).filled(np.nan)


def fused_depth(recording, number, rig):
    """(H, W) metres from five scans on each side."""
    sweeps, points, poses = registered(recording, number, 5)
    nearest = [number - 2, number - 1, number + 1, number + 2]
    meshes = {
        other: mesh(points[other], sweeps[other].channels, poses[other]) for other in (number, *nearest)
    }

    camera = np.linalg.inv(rig.lidar_to_camera)[:3, 3]
    depth = np.full(rig.size[::-1], np.inf)
    for other, pose in poses.items():
        placed = moved(points[other], pose)
        x, y, z = moved(placed, rig.intrinsics @ rig.lidar_to_camera[:3]).T
        columns, rows = np.rint(x / z), np.rint(y / z)
        seen = (z > 0) & (columns >= 0) & (columns < rig.size[0]) & (rows >= 0) & (rows < rig.size[1])
        if other != number:
            seen[seen] = agreed(placed[seen], camera, meshes[number], [meshes[each] for each in nearest])
        np.minimum.at(depth, (rows[seen].astype(int), columns[seen].astype(int)), z[seen])
    return np.where(depth < 1.15 * minimum_filter(depth, 5) + 0.3, depth, 0)


def moved(points, transform):
    return points @ transform[:3, :3].T + transform[:3, 3]


def mesh(points, channels, pose):
    """Triangles between neighbouring lasers, without wide ones, or grazing ones that are not ground."""
    grid = np.full((channels.max() + 1, COLUMNS), -1)
    turns = np.arctan2(points[:, 1], points[:, 0]) / (2 * np.pi)
    grid[channels, np.floor(turns * COLUMNS).astype(int) % COLUMNS] = np.arange(len(points))
    beside = np.roll(grid, -1, axis=1)
    corners = [(grid[:-1], beside[:-1], grid[1:]), (beside[:-1], beside[1:], grid[1:])]
    triangles = np.concatenate([np.stack(three, -1).reshape(-1, 3) for three in corners])
    triangles = triangles[(triangles >= 0).all(axis=1)]
    vertices = points[triangles]
    rays = unit(vertices)
    narrow = (rays * np.roll(rays, 1, axis=1)).sum(axis=2).min(axis=1) > np.cos(np.radians(1.2))
    normals = unit(np.cross(vertices[:, 1] - vertices[:, 0], vertices[:, 2] - vertices[:, 0]))
    faces = abs((normals * rays[:, 0]).sum(axis=1)) > np.sin(np.radians(5))
    ground = (abs(normals[:, 2]) > 0.9) & (vertices[:, :, 2].max(axis=1) < -1.2)
    scene = rtcore_scene.EmbreeScene()
    kept = triangles[narrow & (faces | ground)]
    mesh_construction.TriangleMesh(scene, moved(points, pose).astype("f4"), kept.astype("i4"))
    return scene


def unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def agreed(points, camera, own, nearest):
    """The own mesh agrees; or it has a hole there, two of the nearest agree, and none lies in front."""
    reach, rays = np.linalg.norm(points - camera, axis=1), unit(points - camera).astype("f4")
    tolerance = 0.02 * reach + 0.05

    def beyond(scene, chosen):
        origins = np.tile(camera.astype("f4"), (len(rays[chosen]), 1))
        return scene.run(origins, rays[chosen], query="DISTANCE") - reach[chosen]

    misses = beyond(own, slice(None))
    keep, holes = abs(misses) < tolerance, misses > 1e6
    misses = np.array([beyond(scene, holes) for scene in nearest])
    keep[holes] = ((abs(misses) < tolerance[holes]).sum(axis=0) >= 2) & (misses > -tolerance[holes]).all(
        axis=0
    )
    return keep
