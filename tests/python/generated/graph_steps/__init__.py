"""The steps of which graphs are made, a module for each family."""

from graph_steps import arithmetic, arrays, control, gradients, images, networks, reductions, variables

FAMILIES = (arithmetic, arrays, control, gradients, images, networks, reductions, variables)
