# make demo         fit a simulated trial, print the summary and plot the curve; needs only Python
# make test         the Python tests, the rpy2 tests and R CMD check
# make lint         ruff, mypy and lintr
# make vignettes    run vignettes/*.qmd, and write each with its output as Markdown beside it
# make docs         the vignettes, and the output and plot in README.md
# make benchmark    time the fit against two baselines, and every feature through every route
# make r-docs       write the R package's NAMESPACE and help pages from its comments
# make r-benchmark  time a fit from R against one from Python, and run R's Monte Carlo
#
# All but the first need micromamba, mamba or conda for R. Without one, only Python is checked.

PYTHON ?= python3
CONDA ?= $(or $(shell command -v micromamba || command -v mamba || command -v conda),$(MAMBA_EXE),$(CONDA_EXE))
VIGNETTES ?= $(wildcard vignettes/*.qmd)
DEMO_ENV := .venv-demo

ifeq ($(CONDA),)
ENV ?= .venv-test
RUN = PATH="$(abspath $(ENV))/bin:$$PATH"
CREATE = $(PYTHON) -m venv --clear "$(ENV)"
# `$(call with-r,what,command)` runs a command that needs R.
with-r = @echo "SKIPPED $(1): found no micromamba, mamba or conda to install R with."; test -z "$$CI"
else
ENV ?= .env-test
# conda holds back a command's output until its end, unless told not to.
RUN = "$(CONDA)" run $(if $(filter conda,$(notdir $(CONDA))),--no-capture-output) \
	-p "$(abspath $(ENV))" env RETICULATE_PYTHON="$(abspath $(ENV))/bin/python"
CREATE = rm -rf "$(ENV)" && CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
	"$(CONDA)" env create --quiet -p "$(abspath $(ENV))" -f environment.yml
with-r = $(RUN) $(2)
endif

.PHONY: demo test test-python test-r lint vignettes docs benchmark r-docs r-benchmark r-install
.NOTPARALLEL:

demo: $(DEMO_ENV)/.npivo
	$(DEMO_ENV)/bin/python examples/demo.py build/harvest.png

test: test-python test-r

# There is a worker for each core, so BLAS's own threads would only compete with them.
test-python: $(ENV)/.npivo
	$(RUN) env OPENBLAS_NUM_THREADS=1 python -m pytest -q -n auto --dist worksteal -m "not rpy2"

# An embedded R takes over its process's signals, so the rpy2 tests have a process of their own.
test-r: $(ENV)/.npivo
	$(call with-r,the rpy2 tests,python -m pytest -q -m rpy2 tests/r tests/test_docs.py npivo/r)
	$(call with-r,the R tests,bash r_bridge/tools/check.sh build/r)

lint: $(ENV)/.npivo
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(call with-r,lintr,Rscript r_bridge/tools/lint.R)

vignettes: r-install
	$(call with-r,the vignettes,sh -ec 'for each; do quarto render "$$each"; done' sh $(VIGNETTES))

docs: vignettes
	$(RUN) python docs/render_readme.py

benchmark: r-install
	$(RUN) python benchmarks/speed.py
	$(call with-r,the features' times,python benchmarks/features.py)

r-docs: $(ENV)/.npivo
	$(call with-r,the R help pages,Rscript -e 'roxygen2::roxygenise("r_bridge", load_code = "source")')

r-benchmark: r-install
	$(call with-r,the R benchmarks,python benchmarks/r_bridge.py)
	$(call with-r,the R simulation,Rscript -e 'print(npivo::check_monte_carlo(40), digits = 3)')

r-install: $(ENV)/.npivo
	$(call with-r,the R package,R CMD INSTALL --library="$(abspath $(ENV))/lib/R/library" r_bridge)

$(DEMO_ENV)/.npivo: pyproject.toml
	$(PYTHON) -m venv $(DEMO_ENV)
	$(DEMO_ENV)/bin/python -m pip install --quiet --editable .
	touch $@

# In pip's default editable mode, any folder named npivo in R's working directory hides the package.
$(ENV)/.npivo: pyproject.toml $(ENV)/.created
	$(RUN) python -m pip install --quiet --editable ".[test]" --config-settings editable_mode=compat
	touch $@

$(ENV)/.created: environment.yml
	@if [ -e "$(ENV)" ] && [ ! -e "$(ENV)/conda-meta" ] && [ ! -e "$(ENV)/pyvenv.cfg" ]; then \
		echo "$(ENV) is not an environment, so it is left alone. Remove it, or set ENV."; exit 1; fi
	$(CREATE)
	touch $@
