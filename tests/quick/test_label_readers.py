"""The layouts that have image-level labels alone."""

import pytest

from data_prep.readers import read_dataset
from editbase.errors import UserError


def labels_of(path):
    root = path if path.is_dir() else path.parent
    return {r.path.relative_to(root).as_posix(): (r.split, *sorted(r.labels)) for r in read_dataset(path).records}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


def test_a_folder_for_each_class(tmp_path):
    both = {"cat/both.jpg": "same", "train/both.jpg": "same"}
    namesakes = {"cat/1.JPG": "a cat", "train/1.JPG": "a train"}
    litter = {"cat/Thumbs.db": "", "cat/._1.jpg": "", ".trash/x.jpg": "", "cat/.thumbs/1.jpg": ""}
    write(tmp_path, both | namesakes | litter | {"cat/2019/2.png": "", "None/3.png": ""})
    assert labels_of(tmp_path) == {
        "cat/both.jpg": ("train", "cat", "train"),
        "cat/1.JPG": ("train", "cat"),
        "train/1.JPG": ("train", "train"),
        "cat/2019/2.png": ("train", "cat"),
        "None/3.png": ("train",),
    }


def test_class_folders_under_splits_and_cyclegans_folders(tmp_path):
    write(tmp_path / "split", {"train/cat/1.jpg": "", "valid/cat/1.jpg": ""})
    assert labels_of(tmp_path / "split") == {"train/cat/1.jpg": ("train", "cat"), "valid/cat/1.jpg": ("val", "cat")}
    write(tmp_path / "cat2dog", {"trainA/1.jpg": "", "trainA_seg/1_0.png": "", "testB/2.jpg": ""})
    assert labels_of(tmp_path / "cat2dog") == {"trainA/1.jpg": ("train", "cat"), "testB/2.jpg": ("test", "dog")}


def test_folders_of_splits_are_not_taken_for_classes(tmp_path):
    write(tmp_path, {"train/1.jpg": "", "val/2.jpg": ""})
    with pytest.raises(UserError, match="no boxes, masks or labels"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        'file,labels\na.jpg,"cat,dining table"\nb.jpg,\nc.jpg,cat\n',
        "file,labels\na.jpg,cat,dining table\nb.jpg,none\nc.jpg,cat\n",
        "file,labels\na.jpg,cat;dining table\nb.jpg\nc.jpg,cat\n",
        "\ufeffTitle;;\r\nFile Name;Label;Note\r\na.jpg;cat, dining table;x\r\n;;\r\nb.jpg;;\r\nc.jpg; Cat ;\r\n",
        "image\tclass\na.jpg\tcat\na.jpg\tdining table\nb.jpg\t\nc.jpg\tcat\n",
        "filename, cat, dining table\na.jpg, 1, 1\nb.jpg, 0, 0\nc.jpg, TRUE, FALSE\n",
        'file,labels\na.jpg,"cat\ndining table"\nb.jpg,\nc.jpg,"cat" \n',
        "a.jpg,cat|dining table\nb.jpg\nc.jpg,cat\n",
        "a.jpg;cat;dining table\nb.jpg;;\nc.jpg;cat;\n",
    ],
)
def test_a_csv_means_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    expected = {"a.jpg": ("train", "cat", "dining table"), "b.jpg": ("train",), "c.jpg": ("train", "cat")}
    assert labels_of(tmp_path / "labels.csv") == labels_of(tmp_path) == expected


def test_a_csv_may_give_splits_and_windows_paths(tmp_path):
    write(tmp_path, {"labels.csv": "path,label,split\nx\\a.jpg,cat,Validation\nb.jpg,cat,\n", "images/b.jpg": ""})
    assert labels_of(tmp_path) == {"x/a.jpg": ("val", "cat"), "images/b.jpg": ("train", "cat")}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,kind\nfirst,cat\n", "no header with a `file` column"),
        (b"file,kind\na.jpg,cat\n", "neither a `labels` column"),
        (b"file,label\n,cat\n", "no file name"),
        (b"file,cat,dog\na.jpg,0,1\nb.jpg,1,?\n", "Row 3 .* '\\?' in the column 'dog'"),
        (b"file,cat,dog\na.jpg,0,1,1\n", "Row 2 .* more cells"),
        (b'file,label,note\na.jpg,cat,\nb.jpg,cat,"dark\nc.jpg,dog,\n', "Row 3 .* quote"),
        (b'file,label,note\na.jpg,cat,"dark\nb.jpg,cat,5"\nc.jpg,dog,\n', "Row 2 .* quote"),
        ("file,label\na.jpg,caf\xe9\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_csv_that_cannot_be_understood_says_why(tmp_path, content, cause):
    (tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_dataset(tmp_path)


def test_flickr_logos(tmp_path):
    name = "flickr_logos_27_dataset_{}_set_annotation.txt"
    training = "1.jpg HP 1 5 6 20 30 \n1.jpg HP 2 5 6 20 30 \n1.jpg DHL 1 9 9 9 9 \n"
    write(tmp_path, {name.format("training"): training, name.format("query"): "2.jpg\tHP\n3.jpg\tnone\n"})
    assert list(labels_of(tmp_path).values()) == [("train", "DHL", "HP"), ("val", "HP"), ("val",)]
    assert [instance.box for instance in read_dataset(tmp_path).records[0].instances] == [(5, 6, 20, 30)]


def test_the_real_flickr_logos(photos):
    logos = read_dataset(photos / "flickr-logos-27")
    assert (len(logos.classes), len(logos.select("train")), len(logos.select("val"))) == (27, 809, 270)
    assert sum(not record.labels for record in logos.select("val")) == 135
