from graphlib import TopologicalSorter

import grimp


def test_no_files_import_one_another_in_a_circle():
    graph = grimp.build_graph("streamest", "streamest_sim", "streamest_adapters", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len([*TopologicalSorter(imports).static_order()]) == len(imports)
