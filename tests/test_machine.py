import pytest

from binarybandit_cli.runtime.machine import available_cpus, available_memory

VERSION_2 = {
    "proc/self/cgroup": "0::/job/step",
    "sys/fs/cgroup/job/memory.max": "5000000",
    "sys/fs/cgroup/job/memory.stat": "anon 1000000\nfile 3000000",
    "sys/fs/cgroup/job/step/memory.max": "max",
    "sys/fs/cgroup/job/step/cpu.max": "50000 100000",
}
VERSION_1 = {
    "proc/self/cgroup": "4:memory:/job\n3:cpu,cpuacct:/job",
    "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "5000000",
    "sys/fs/cgroup/memory/job/memory.stat": "total_rss 1000000",
    "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us": "100000",
    "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us": "100000",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_cgroup_limits(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_memory(tmp_path) == 4_000_000
    assert available_cpus(tmp_path) == 1
