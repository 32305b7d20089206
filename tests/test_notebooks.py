"""The notebooks run, are stored with their outputs, and leave the arithmetic to the library."""

import ast
import json
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def kinds_of_output(notebook):
    """For each cell, the media that it displays."""
    return [
        {kind for output in cell.outputs for kind in output.get("data", {})}
        for cell in code_cells(notebook)
    ]


def test_there_are_notebooks():
    assert NOTEBOOKS


@each_notebook
def test_it_runs_and_displays_what_is_stored(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    stored, notebook = (nbformat.read(path, as_version=4) for _ in range(2))
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    assert kinds_of_output(notebook) == kinds_of_output(stored)
    assert {"text/html", "image/png"} <= set().union(*kinds_of_output(stored))


@each_notebook
def test_it_has_one_thing_to_change_and_no_arithmetic(path):
    code = "\n".join(cell.source for cell in code_cells(nbformat.read(path, as_version=4)))
    assert code.count("Change this") == 1
    assert code.count("sample:") <= 1
    assert not [n for n in ast.walk(ast.parse(code)) if isinstance(n, ast.BinOp | ast.AugAssign)]


@each_notebook
def test_its_stored_outputs_hold_no_warning_and_no_local_path(path):
    outputs = [o for cell in code_cells(nbformat.read(path, as_version=4)) for o in cell.outputs]
    assert {output.output_type for output in outputs} <= {"execute_result", "display_data"}
    assert "cacheworth_data" not in json.dumps(outputs)
