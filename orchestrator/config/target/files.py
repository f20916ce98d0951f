"""The files that a multipart request carries."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ..connection import PLACEHOLDER, Templated
from ..fields import ExistingPath, Filled, Many, Mistake, Section

MAX_FILE_BYTES = 20_000_000


class FilePart(Section):
    """A file that is uploaded with a request: one on disk, or a text that may hold variables."""

    path: ExistingPath | None = Field(None, description="A file of up to 20 MB, sent unchanged.")
    text: Annotated[str, Templated] | None = Field(None, description="The content, in place of `path`.")
    filename: Filled | None = Field(None, description="The name that the agent sees.")
    content_type: Annotated[str, Field(pattern=r"^[!-~]+/[ -~]+$")] | None = Field(
        None, description="Guessed from the name if left out."
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        return {"text": data} if _is_the_upload(data) else {"path": data}

    @property
    def is_the_upload(self) -> bool:
        """Whether it is `{{ file }}`, the file that the target's `upload` describes."""
        return _is_the_upload(self.text or "")

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if (self.path is None) == (self.text is None):
            raise Mistake("It is not clear what the file holds.", fix="Give either `path` or `text`.")
        if self.path and not self.path.is_file():
            raise Mistake(f"{self.path} is not a file.", fix="Name one file.")
        if self.path and self.path.stat().st_size > MAX_FILE_BYTES:
            raise Mistake(f"{self.path} is over the limit of {MAX_FILE_BYTES:,} bytes.", fix="Use a smaller file.")
        return self


Files = dict[str, Annotated[tuple[FilePart, ...], Many]]  # by the name of the form's field


def _is_the_upload(text: str) -> bool:
    alone = PLACEHOLDER.fullmatch(text.strip())
    return alone is not None and alone[1] == "file"


def texts_of(files: Files) -> list[str]:
    """The templates among the files."""
    return [part.text for parts in files.values() for part in parts if part.text]


def must_be_a_form(files: Files, body: Any, method: str | None) -> None:
    if files and not isinstance(body, dict | None):
        raise Mistake("Beside `files`, the body is a form.", fix="Write it as `field: value` pairs.", at=("body",))
    if files and method == "GET":
        raise Mistake("A GET request carries no files.", fix="Use POST or PUT.", at=("method",))
