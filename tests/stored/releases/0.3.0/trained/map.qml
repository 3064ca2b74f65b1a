<qgis version="3.28" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="paletted" band="1" opacity="1" alphaBand="-1">
      <colorPalette>
        <paletteEntry value="1" label="maize" color="#e69f00" alpha="255" />
        <paletteEntry value="2" label="water" color="#1f78c8" alpha="255" />
        <paletteEntry value="3" label="wheat" color="#009e73" alpha="255" />
      </colorPalette>
    </rasterrenderer>
  </pipe>
</qgis>