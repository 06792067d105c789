"""Checks the fields of an object that a user has built, against a pydantic model."""

from pydantic import BaseModel, ConfigDict, ValidationError

from floorplan_env.errors import InputError


class FieldRules(BaseModel):
    """A subclass states each field's type, with a `description` of what the user should give."""

    model_config = ConfigDict(from_attributes=True, defer_build=True)

    @classmethod
    def check(cls, value: object) -> None:
        """Raise an `InputError` that names the first bad field of `value`, and the remedy."""
        try:
            cls.model_validate(value)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            wanted = cls.model_fields[name].description
            raise InputError(f"{name} is {getattr(value, name)!r:.60}; give {wanted}") from None
