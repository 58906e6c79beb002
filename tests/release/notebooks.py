"""Running the notebooks. As a script, it stores their new outputs."""

import os
from pathlib import Path

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


def executed(path):
    """The notebook after a run, without its progress bars. An error or a warning raises."""
    import nbclient
    import nbformat

    notebook = nbformat.read(path, nbformat.NO_CONVERT)
    client = nbclient.NotebookClient(notebook, record_timing=False, coalesce_streams=True)
    client.execute(env={name: x for name, x in os.environ.items() if name != "MPLBACKEND"})
    for cell in notebook.cells:
        for output in [x for x in cell.get("outputs", []) if x.get("name") == "stderr"]:
            assert "Warning" not in output.text, output.text
            cell.outputs.remove(output)
    return notebook


if __name__ == "__main__":
    import nbformat

    for path in NOTEBOOKS:
        nbformat.write(executed(path), path)
