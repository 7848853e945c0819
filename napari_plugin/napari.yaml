name: napari-linewise
display_name: Linewise
visibility: public
categories: ["Acquisition", "Measurement"]
contributions:
  commands:
    - id: napari-linewise.get_reader
      title: Open an ultrasound clip or picture, k-space or a saved run
      python_name: napari_plugin.readers:get_reader
    - id: napari-linewise.echo_sample
      title: Simulate a long-axis echo
      python_name: napari_plugin.readers:echo_sample_layers
    - id: napari-linewise.cine_sample
      title: Simulate a short-axis cine
      python_name: napari_plugin.readers:cine_sample_layers
    - id: napari-linewise.scanner_sample
      title: Scan the simulator live
      python_name: napari_plugin.readers:scanner_sample_layers
    - id: napari-linewise.workbench
      title: Open the workbench
      python_name: napari_plugin.workbench_widget:Workbench
  readers:
    - command: napari-linewise.get_reader
      # Every suffix that the readers know but TIFF, which is napari's own everyday format.
      filename_patterns:
        ["*.dcm", "*.dicom", "*.ima", "*.zip",
         "*.avi", "*.gif", "*.m4v", "*.mkv", "*.mov", "*.mp4", "*.webm", "*.wmv",
         "*.bmp", "*.jpeg", "*.jpg", "*.png", "*.webp",
         "*.h5", "*.hdf5", "*.mrd", "*.cfl", "*.hdr", "*.dat",
         "*.mat", "*.npy", "*.npz", "*.nii", "*.nii.gz", "*.mha", "*.mhd",
         # DICOM files often have no extension, or a number or a UID for a name.
         "[!.]", "[!.][!.]", "[!.][!.][!.]", "[!.][!.][!.][!.]", "*[!.][!.][!.][!.][!.]",
         "*[0-9][0-9]", "*.[0-9]"]
      accepts_directories: true
  sample_data:
    - command: napari-linewise.echo_sample
      key: echo
      display_name: Simulated echo (parasternal long axis)
    - command: napari-linewise.cine_sample
      key: cine
      display_name: Simulated MR cine (short axis)
    - command: napari-linewise.scanner_sample
      key: scanner
      display_name: Simulated live scanner
  widgets:
    - command: napari-linewise.workbench
      display_name: Workbench
